export ADDER_HINTS=off
python3 solver.py
