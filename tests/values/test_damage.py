"""A real heap with words overwritten."""

import random
from itertools import islice

from ghc_common.datatypes.syntax import is_operator
from ghc_common.errors import DamageError


def field_address(values, pointer, index):
    return values.program.closure(pointer).fields()[index].address


def test_a_bad_pointer_costs_one_field(values):
    values.overwrite(field_address(values, values.pointer("sized"), 1), 0x1000)
    assert values.show("sized") == "(-128,<address 0x1000 is not mapped>,-2147483648,-9223372036854775808)"


def test_a_list_keeps_the_elements_before_a_break(values):
    second = values.program.closure(values.pointer("million")).pointers[1]
    values.overwrite(field_address(values, second, 1), 0)
    assert values.show("million") == "1 : 2 : <0x0 is a null pointer, not a closure>"


def test_a_map_keeps_its_other_subtrees(values):
    key = values.program.show(values.inner("big-map"))
    values.overwrite(field_address(values, values.pointer("big-map"), 2), 0x1000)
    assert values.show("big-map").startswith(f"fromList [... <address 0x1000 is not mapped>,({key},()),")


def test_a_tree_that_holds_itself_ends(values):
    root = values.pointer("big-map")
    values.overwrite(field_address(values, root, 2), root)
    assert "the tree does not end" in values.show("big-map", elements=10**9, characters=10**9)


def test_text_with_an_impossible_length_is_shown_as_a_constructor(values):
    values.overwrite(field_address(values, values.pointer("big-text"), 2), 1 << 40)
    assert values.show("big-text").startswith('Text <4,000 bytes: "wordword')
    assert values.show("big-text").endswith("<raw 0 0x10000000000>")


def nearby_words(program, pointer):
    """The addresses of the words in the first closures that a value reaches."""
    queue = [pointer]
    for pointer in islice(queue, 12):
        try:
            closure = program.closure(pointer)
        except DamageError:
            continue
        queue += closure.pointers
        yield from range(closure.address, closure.address + min(closure.size, 64), program.memory.word_size)


def test_random_damage_is_shown_and_never_raised(values):
    generator, intact, backend = random.Random(1), values.program, values.program.backend
    read = backend.read
    names = [name for name in values.samples if not name[-1].isdigit() or name.endswith("-2")]
    places = {name: list(nearby_words(intact, values.pointer(name))) for name in names}
    words = [intact.memory.word(place) for name in names for place in places[name]]
    before = {name: values.show(name, elements=20, characters=500) for name in names}
    changed = 0
    for name in names * 3:
        backend.read = read
        word = generator.choice([0, 1, 1 << 63, (1 << 64) - 1, *generator.sample(words, 6)])
        values.overwrite(generator.choice(places[name]), word)
        text = values.show(name, elements=20, characters=500)
        assert text.isprintable()
        assert len(text) <= 500
        changed += text != before[name]
        result = values.run(f"{values.pointer(name)} --raw -n 20")
        assert "internal error" not in result.error
    assert changed > len(names)


def test_a_constructors_name_that_is_wiped_out_is_no_operator():
    assert [is_operator(name) for name in ("", ":+:", "Just")] == [False, True, False]
