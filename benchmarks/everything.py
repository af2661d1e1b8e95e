"""Time the whole product, and print the tables of docs/benchmarks.md. Run it on an idle Linux machine.

python benchmarks/everything.py [PART [VALUE ...]]

The parts are scale, commands (numbers of items), embedding (numbers of photos), one_image and methods (their names).
"""

import sys

from time_commands import commands
from time_embedding import embedding, one_image
from time_methods import methods, scale

# The methods come last, as torch and skada would add to the others' memory.
PARTS = {part.__name__: part for part in (scale, commands, embedding, one_image, methods)}
for name in sys.argv[1:2] or PARTS:
    PARTS[name](sys.argv[2:])
