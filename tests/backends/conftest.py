# Each takes seconds. tests/tools runs them on the local backend, and one image is enough.
_BULKY = ("test_a_flood", "test_a_file_larger", "test_a_timeout", "test_killing_ends")


def pytest_collection_modifyitems(items):
    items[:] = [
        item
        for item in items
        if not (item.name.startswith(_BULKY) and item.name.endswith(("[local]", "[busybox]")))
    ]
