"""The integer network that integer C and Verilog run, and how it is made."""
