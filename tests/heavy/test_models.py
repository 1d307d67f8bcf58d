"""Which torch models are shown with no protection."""

import pytest

from harness.counting import COUNTING

pytestmark = pytest.mark.usefixtures("generous_limits")

PRELUDE = """
import functools, torch
from torch import nn
CALLS = []
class Spy:
    def __repr__(self):
        CALLS.append("repr")
        return "Spy()"
def spy(self):
    CALLS.append("method")
    return "spy"
def subclass(base, *arguments, **members):
    return type("Own", (base,), members)(*arguments)
def changed(layer, **attributes):
    for name, value in attributes.items():
        delattr(layer, name) if name in vars(layer) else None
        setattr(layer, name, value)
    return layer
def endless():
    layer = nn.Module()
    layer.itself = layer
    return layer
def nested(depth, width=1):
    return functools.reduce(lambda inner, _: nn.Sequential(*[inner] * width), range(depth), nn.ReLU())
def bert(**members):
    import transformers
    config = transformers.BertConfig(vocab_size=8, hidden_size=4, num_hidden_layers=1, num_attention_heads=1)
    return subclass(transformers.BertModel, config, **members)
def with_first(model, layer):
    model.embeddings.word_embeddings = layer
    return model
class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.notes, self.scale = Spy(), nn.Parameter(torch.ones(1))
        self.features = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.MaxPool2d(2), nn.Dropout())
        self.heads = nn.ModuleDict({"a": nn.ModuleList([nn.LazyLinear(4), nn.LSTM(4, 4)]), "b": None})
"""
PLAIN = [
    *("Network()", "nn.TransformerEncoderLayer(8, 2)", "nn.Embedding(4, 4)", "subclass(nn.Linear, 2, 2)", "nested(10)"),
    "nn.Sequential(subclass(nn.Module, dtype=property(spy)))",
    *("bert()", "with_first(bert(), nn.ReLU())"),
]
NOT_PLAIN = [
    *(f"subclass(nn.ReLU, {name}=spy)" for name in ("__repr__", "__str__", "__format__", "extra_repr", "_get_name")),
    *(f"subclass(nn.ModuleList, {name}=spy)" for name in ("__len__", "__iter__", "__getattr__")),
    *("subclass(nn.Module, shape=property(spy))", "changed(nn.Module(), shape=nn.Parameter(torch.ones(1)))"),
    "subclass(nn.ReLU, extra_repr=functools.wraps(nn.ReLU.extra_repr)(lambda self: ''))",
    "subclass(nn.ReLU, inplace=property(spy, lambda *_: None))",
    *("changed(nn.ReLU(), extra_repr=str)", "changed(nn.Linear(2, 2), in_features=Spy())"),
    *("changed(nn.Conv1d(2, 2, 1), stride=(Spy(),))", "changed(nn.Dropout(), p=nn.Parameter(torch.ones(1)))"),
    *("nn.Sequential(nn.Sequential(subclass(nn.ReLU, __repr__=spy)))", "nn.ParameterList([torch.ones(1)])"),
    *("nn.Linear.__new__(nn.Linear)", "endless()", "nested(100)", "nested(15, width=4)"),
    *("bert(dtype=property(spy))", "bert(parameters=lambda self, **more: nn.Module.parameters(self, **more))"),
    "with_first(bert(), subclass(nn.ReLU, __hash__=lambda self: 1))",
    "with_first(bert(), subclass(nn.ReLU, named_modules=lambda *_, **__: iter(())))",
    "with_first(bert(), changed(nn.Module(), weight=type('Own', (nn.Parameter,), {})(torch.ones(1))))",
    *("torch.jit.trace(nn.ReLU(), torch.ones(1))", "nn.EmbeddingBag(2, 2)"),
]


def test_which_models_need_no_protection(run_python):
    result = run_python(f"""{PRELUDE}
from safeinspect.static.traits import TraitsCache
for source in {PLAIN + NOT_PLAIN}:
    model = eval(source)
    CALLS.clear()
    if TraitsCache().harmless_form(model, with_str=True) is model:
        repr(model), str(model), getattr(model, "dtype", None)
        print(source)
    assert not CALLS, source
""")
    assert (result.stdout.splitlines(), result.returncode) == (PLAIN, 0), result.stderr


def test_a_function_mode_does_not_hear_of_a_models_dtype(run_python):
    result = run_python(f"""{PRELUDE}
from safeinspect.static.traits import TraitsCache
class Recorder(torch.overrides.TorchFunctionMode):
    __torch_function__ = lambda self, function, *_, **__: CALLS.append(function)
model = bert()
with Recorder():
    print(TraitsCache().harmless_form(model, with_str=True) is model, CALLS)
""")
    assert result.stdout == "False []\n", result.stderr


def test_the_text_of_each_of_torchs_layers_stays_inside_its_package(run_python):
    """So it reads no tensor, which might be on a GPU."""
    result = run_python("""
        import contextlib, sys, torch
        from safeinspect.static.traits import TraitsCache
        layers, reached = [], set()
        for cls in (each for each in vars(torch.nn).values() if isinstance(each, type) and hasattr(each, 'forward')):
            for count in range(4):
                with contextlib.suppress(Exception):
                    layers.append(cls(*[2] * count))
        plain = [each for each in layers if TraitsCache().harmless_form(each, with_str=True) is each]
        def note(frame, event, function):
            owner = type(function.__self__).__module__ if event == "c_call" else frame.f_globals["__name__"]
            reached.add(".".join(owner.split(".")[:3]))
        sys.setprofile(note)
        list(map(repr, plain))
        sys.setprofile(None)
        print(len(set(map(type, plain))) > 130, *sorted(reached))
    """)
    assert result.stdout.split() == ["True", "builtins", "torch.nn.modules"], result.stderr


@pytest.mark.linux
def test_a_model_reads_as_in_the_stock_debugger_and_needs_no_copy(debug):
    call = "main(Network(), [nn.Tanh(), nn.Linear(1, 2)], bert())"
    program = f"{PRELUDE}\ndef main(model, models, encoder):\n    return  # BREAK\n{call}\n"
    stock = debug(program, protected=False)
    client = debug(f"{COUNTING}\n{program}print('forks', Counts.forks)")
    assert "Conv2d(3, 8" in client.find("model").text
    names = "model", "models", "encoder"
    assert [client.find(name).text for name in names] == [stock.find(name).text for name in names]
    assert client.finish() == 0
    assert "forks 0" in client.stdout


@pytest.mark.linux
@pytest.mark.debuggers("debugpy")
@pytest.mark.parametrize(("extra", "copies"), [("7", 1), ("Note()", 2)])
def test_torchs_own_parts_share_a_copy_with_its_getters(debug, extra, copies):
    client = debug(f"""
        {COUNTING}
        import torch
        class Note:
            __repr__ = lambda self: "Note()".expandtabs()
        BELL = torch.distributions.Normal(torch.zeros(1), torch.full((1,), 3.0))
        BELL.note = {extra}
        def main():
            return  # BREAK
        main()
        print("used", Counts.used)
    """)
    rows = client.children(client.evaluate("BELL"))
    assert [rows[name].text for name in ("note", "scale", "variance")] == [extra, "tensor([3.])", "tensor([9.])"]
    assert client.finish() == 0
    assert f"used {copies + 1}" in client.stdout  # The first is for its own row.


@pytest.mark.linux
@pytest.mark.debuggers("debugpy")
def test_the_config_of_a_transformers_model_shares_a_copy_with_its_getters(debug):
    program = f"{PRELUDE}\nMODEL = type(bert()).__base__(bert().config)\ndef main():\n    return  # BREAK\nmain()\n"
    stock, client = debug(program, protected=False), debug(f"{COUNTING}\n{program}print('used', Counts.used)")
    rows, stock_rows = (each.children(each.evaluate("MODEL")) for each in (client, stock))
    names = "config", "device", "dummy_inputs", "pooler"
    assert [rows[name].text for name in names] == [stock_rows[name].text for name in names]
    assert client.finish() == 0
    assert "used 1" in client.stdout


def test_a_layer_that_keeps_a_record_of_its_text_is_protected(debug, mode):
    client = debug(
        f"{PRELUDE}\ndef main(model):\n    return  # BREAK\n"
        "main(nn.Sequential(changed(nn.Linear(2, 2), in_features=Spy())))\nprint('calls', CALLS)"
    )
    assert "in_features=Spy()" in client.find("model").text
    assert client.finish() == 0
    assert "calls []" in client.stdout
