#include <exception>
#include <stdexcept>

namespace paint { struct BadFormat { int line; }; }

static thread_local int *frames;

__attribute__((noinline)) static int *current() { return frames; }

extern "C" void canvas_open() { frames = new int; }

extern "C" void canvas_draw(int frame) { *current() = frame; }

extern "C" void canvas_load(int how) {
    std::exception_ptr kept;
    try { throw std::out_of_range("caught"); } catch (...) { kept = std::current_exception(); }
    if (how == 0) throw std::runtime_error("no such file");
    if (how == 1) throw paint::BadFormat{3};
    std::rethrow_exception(kept);
}
