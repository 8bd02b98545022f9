"""One seeded run of every feature, over every protocol and through faults, against a model."""

import pytest

pytest.register_assert_rewrite("model.doors", "model.ledger", "model.run", "model.work")
