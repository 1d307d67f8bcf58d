"""Values of other libraries whose text, length and shape come from their own data, and from nothing else."""

CLASSES = (
    *("datetime:date", "datetime:timedelta", "decimal:Decimal", "pandas._libs.missing:NAType"),
    *(f"pathlib:{kind}Path" for kind in ("PurePosix", "PureWindows", "Posix", "Windows")),
    *(f"numpy:{name}" for name in ("float32", "float64", "int32", "int64")),
)
# These are plain unless their `tzinfo` is some other class's than TIME_ZONE's.
ZONED_CLASSES, TIME_ZONE = ("datetime:datetime", "datetime:time"), "datetime:timezone"
ARRAY = "numpy:ndarray"
NUMBER_KINDS, TIME_KINDS = "biufc", "mM"  # of a dtype
ARRAY_TEXT_HOOKS = ("formatter", "override_repr")  # among the print options
# A table is plain if all its parts are.
TABLES = ("pandas:DataFrame", "pandas:Series")
TABLE_MANAGERS = tuple(f"pandas.core.internals.managers:{kind}BlockManager" for kind in ("", "Single"))
INDEXES = ("pandas:Index", "pandas:RangeIndex", "pandas:DatetimeIndex")
ARRAY_WRAPPERS = tuple(f"pandas.arrays:{kind}Array" for kind in ("String", "Datetime", "Timedelta"))
ARROW_STRINGS = "pandas.arrays:ArrowStringArray"

ALL_CLASSES = (
    *(*CLASSES, *ZONED_CLASSES, TIME_ZONE, ARRAY),
    *(*TABLES, *TABLE_MANAGERS, *INDEXES, *ARRAY_WRAPPERS, ARROW_STRINGS),
)

# What the text of a torch model is made from. See `static.models`.
LAYERS_PACKAGE, LAYER = "torch.nn.modules.", "torch.nn.modules.module:Module"
CHILD_LAYERS = "_modules"
OWN_PARAMETERS = "_parameters"
LAYER_REGISTRIES = (OWN_PARAMETERS, "_buffers", CHILD_LAYERS)  # where a layer's `__getattr__` looks
LAYER_SETTINGS_METHOD = "extra_repr"
LAYER_TEXT_METHODS = ("_get_name", LAYER_SETTINGS_METHOD)
# Any other name in the settings method has to be a stored setting. Of a bias, the text only says whether there is one.
HARMLESS_NAMES = frozenset({"bias", "format", "__dict__", "len", "repr", "str"})
# A model of transformers has a `dtype`, for which it walks its layers as far as the first parameter of floats.
DTYPE_MODULE, DTYPE_NAMES = (
    "transformers.modeling_utils",
    frozenset({"next", "parameters", "is_floating_point", "dtype"}),
)
LAYER_WALKS = ("parameters", "named_parameters", "_named_members", "named_modules")
PARAMETER = "torch.nn.parameter:Parameter"
COUNT_FUNCTION_MODES = "torch._C:_len_torch_function_stack"  # Each of those hears of any question to a tensor.
