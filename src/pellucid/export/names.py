"""Users' names as identifiers, comments and string literals that cannot break out of the code."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from pellucid.network.heads import Classes
from pellucid.network.model import Model

# C symbols all carry a suffix, so only a module's name or a header's can clash.
_RESERVED = """
accept_on alias always always_comb always_ff always_latch and assert assign assume automatic before
begin bind bins binsof bit bool break buf bufif0 bufif1 byte case casex casez cell chandle checker
class clocking cmos config const constraint context continue cover covergroup coverpoint cross
deassign default defparam design disable dist do edge else end endcase endchecker endclass
endclocking endconfig endfunction endgenerate endgroup endinterface endmodule endpackage
endprimitive endprogram endproperty endsequence endspecify endtable endtask enum event eventually
expect export extends extern final first_match for force foreach forever fork forkjoin function
generate genvar global highz0 highz1 if iff ifnone ignore_bins illegal_bins implements implies
import incdir include initial inout input inside instance int integer interconnect interface
intersect join join_any join_none large let liblist library local localparam logic longint
macromodule matches medium modport module nand negedge nettype new nexttime nmos nor noshowcancelled
not notif0 notif1 null or output package packed parameter pmos posedge primitive priority program
property protected pull0 pull1 pulldown pullup pulsestyle_ondetect pulsestyle_onevent pure rand
randc randcase randsequence rcmos real realtime ref reg reject_on release repeat restrict return
rnmos rpmos rtran rtranif0 rtranif1 s_always s_eventually s_nexttime s_until s_until_with scalared
sequence shortint shortreal showcancelled signed small soft solve specify specparam static string
strong strong0 strong1 struct super supply0 supply1 sync_accept_on sync_reject_on table tagged task
this throughout time timeprecision timeunit tran tranif0 tranif1 tri tri0 tri1 triand trior trireg
type typedef union unique unique0 unsigned until until_with untyped use uwire var vectored virtual
void wait wait_order wand weak weak0 weak1 while wildcard wire with within wor wreal xnor xor
alloca arduino ctype endian errno features float inttypes limits locale math signal stdarg stdbool
stddef stdint stdio stdlib strings unistd wchar
clk in_data in_ready in_valid out_class out_data out_ready out_valid rst top
"""
_OWN = """
ANSWER_ONLY EXPORT_ID INPUT_GAP INPUT_MAX MODEL_HASH N_CLASSES N_COLUMNS N_TARGETS STATUS_OK
NOVELTY_LIMIT LEVEL_MIN LEVEL_MAX
STATUS_UNFAMILIAR STATUS_UNSURE
"""
_SIGNS = {"<": " lt ", ">": " gt ", "=": " eq ", "+": " plus ", "%": " percent "}
_LONGEST = 40


def identifier(text: str) -> str:
    """ASCII letters, digits and single underscores. Other letters become their code points."""
    text = re.sub(r"^-(?=[\d.])", "minus ", unicodedata.normalize("NFKD", text[: 4 * _LONGEST]))
    spelt = (f" u{ord(c):x} " if c.isalnum() and not c.isascii() else c for c in text)
    plain = "".join(_SIGNS.get(c, c) for c in spelt if not unicodedata.combining(c[0]))
    return "_".join(re.findall("[A-Za-z0-9]+", plain))[:_LONGEST].rstrip("_")


def export_name(text: str) -> str:
    """A name that serves for files, for a prefix in C and for a module in Verilog."""
    name = identifier(text) or "model"
    return f"model_{name}" if name[0].isdigit() or name.lower() in _RESERVED.split() else name


def unique(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """The names in order, with a number after any that is already in use."""
    wanted, used = list(names), set(taken)
    spoken_for, last = used | set(wanted), dict.fromkeys(wanted, 1)
    for i, name in enumerate(wanted):
        if name in used:
            while wanted[i] in spoken_for:
                last[name] += 1
                wanted[i] = f"{name}_{last[name]}"
        used.add(wanted[i])
        spoken_for.add(wanted[i])
    return wanted


def quoted(text: object) -> str:
    """Text in quotes, on one line, safe inside a comment in C or Verilog and in a terminal."""
    shown = repr(str(text)[:200])
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", shown)


def label_bytes(text: object) -> bytes:
    """UTF-8, cut at a null or at the length that C99 promises to take."""
    return str(text).encode(errors="replace").partition(b"\0")[0][:4095]


def c_string(text: object) -> str:
    data = label_bytes(text)
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in data)
    return f'"{"".join(plain)}"'


class Constants(NamedTuple):
    """Upper-case names, all different, to follow an export's prefix."""

    columns: list[str]
    outputs: list[str]  # of classes or targets
    offsets: list[str]  # of each column, then of each target
    scales: list[str]
    categories: list[list[str]]


def constants(model: Model) -> Constants:
    def spelt(*parts: object) -> str:
        return "_".join(identifier(str(part)).upper() or "BLANK" for part in parts)

    head = model.head
    kind, outputs = ("class", head.labels) if isinstance(head, Classes) else ("target", head.names)
    measured = [*model.features, *(() if isinstance(head, Classes) else head.names)]
    groups = [
        [spelt("column", name) for name in model.features],
        [spelt(kind, output) for output in outputs],
        [spelt(name, "offset") for name in measured],
        [spelt(name, "scale") for name in measured],
        *([spelt(c.name, category) for category in c.categories] for c in model.columns),
    ]
    names = iter(unique(chain.from_iterable(groups), _OWN.split()))
    columns, answers, offsets, scales, *categories = [[next(names) for _ in g] for g in groups]
    return Constants(columns, answers, offsets, scales, categories)
