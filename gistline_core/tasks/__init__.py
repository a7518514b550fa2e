from types import SimpleNamespace as N
from gistline_core.data.shape import Shape
TASKS = {
 "summarize": N(shape=Shape("summarize", (("article","highlights"),("document","summary"),("dialogue","summary"),("text","summary"),("article","summary"),("src","tgt"),("source","target")), targets_are_shorter=True)),
 "translate": N(shape=Shape("translate", (("source","target"),("src","tgt")))),
 "mlm": N(shape=Shape("mlm", (("text",),("sentence",),("document",),("source",)), has_targets=False)),
}
