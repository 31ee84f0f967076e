"""Write the linker version script for one driver version: exports.py TABLE VERSION OUTPUT."""

import re
import sys
from pathlib import Path

table, version, output = sys.argv[1:]
rows = re.findall(r"^\w+\(\w+, (\d+), (\w+)\)", Path(table).read_text(), re.MULTILINE)
later = "".join(f"    {symbol};\n" for since, symbol in rows if int(since) > int(version))
Path(output).write_text(f"{{\n  global:\n    cu[A-Z]*;\n    sim_*;\n  local:\n{later}    *;\n}};\n")
