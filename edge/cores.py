"""How many processes or threads are worth starting."""


def usable_cores() -> int:
    """In a container, or under taskset, that is fewer than the machine has."""
    from loky import cpu_count  # slow to load

    return int(cpu_count())
