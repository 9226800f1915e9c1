"""What the program declared: its types, their fields, and where each field lies in a closure."""
