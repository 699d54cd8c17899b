"""How much memory there is to use."""


def require_memory(size: float, purpose: str) -> None:
    """Refuse at once an allocation of `size` bytes that the machine cannot hold."""
    if size < 2**27:
        return
    import psutil

    available = psutil.virtual_memory().available
    if size > available:
        raise MemoryError(
            f"{purpose} would need {size / 1e9:,.1f} GB of memory, "
            f"and {available / 1e9:,.1f} GB is available"
        )
