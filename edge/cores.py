"""How many processes or threads are worth starting."""


def usable_cores() -> int:
    """The cores that this process may use. A container or taskset can limit them."""
    from loky import cpu_count  # slow to load

    return int(cpu_count())
