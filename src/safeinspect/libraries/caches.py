"""How libraries make cached properties and lazy proxies."""

CACHING_WORDS = ("cache", "lazy", "memoiz", "reify")
WRAPPED_GETTERS = ("real_func", "func", "fget", "wrapped")
# These cache facts about objects that do not change, and their reprs depend on it.
HARMLESS_PACKAGES = frozenset(
    {
        *("ipaddress", "pathlib", "urllib", "yarl"),
        *("cupy", "jax", "jaxlib", "numpy", "pandas", "polars", "pyarrow", "tensorflow", "torch"),
    }
)
HARMLESS_MODULES = ("django.db.models.options", "django.db.models.fields", "sqlalchemy.sql", "sqlalchemy.orm")
STATEFUL_MODULES = ("torch.distributions",)  # They keep tensors that are derived from trainable ones.
LAZY_PROXY_PACKAGE = "lazy_object_proxy"
ALWAYS_LAZY_PROXY = ("wrapt", "LazyObjectProxy")
