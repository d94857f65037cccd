import pytest
from support.small_recipes import write_recipe


@pytest.fixture
def recipe_file(tmp_path):
    return write_recipe(tmp_path)
