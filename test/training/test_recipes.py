import re

import pytest

from depth_sr_ros.cli.main import main
from depth_sr_ros.errors import SettingsError
from depth_sr_ros.training.assembly import initial_model
from depth_sr_ros.training.recipe import RECIPES, Schedule, read_recipe


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("sead=1", "has no 'sead'; did you mean 'seed'"),
        ("stages.0.optimizer.rate=1", r"stages\.0 has no 'optimizer'; did you mean 'optimiser'"),
        ("stages.1.objective.dual_rat=1", "did you mean 'dual_rate'"),
        ("stages.1.objective.kind=dukos", "did you mean 'ducos'"),
        ("model.settings.width=[8, 8]", "did you mean 'widths'"),
        ("data.scale=[4, 4]", "did you mean 'scales'"),
        ("data.kind=hypersym", "did you mean 'hypersim'"),
        ("data.scales=4", r"data\.scales must be a list"),
        ("data.scales=[1, 17]", "between 1 and 16"),
        ("data.path=nowhere", "nowhere does not exist"),
        ("stages.0.steps=many", "must be a whole number"),
        ("stages.0.batch=0", "batch must be at least 1"),
        ("stages.0.epochs=3", "either steps or epochs"),
        ("stages.1.crop=64", "too small for a crop of 64"),
        ("stages.0.optimiser.rate=.nan", "must be a number"),
        ("stages.2.steps=1", "index from 0 to 1"),
        ("stages=[]", "stages is empty"),
        ("stages.1.objective={kind: pcnn}", "cannot train a ducos model"),
        ("stages.1.distil.teacher=nobody", "neither a model nor a file"),
        ("model={architecture: fmpn, settings: {pde: {beta: 1}}}", "unstable"),
        ("model={}", "nothing to train"),
        ("seed", "key=value"),
    ],
)
def test_a_mistake_is_one_line_before_anything_is_written(recipe_file, tmp_path, capsys, override, message):
    assert main(["train", str(recipe_file), override, "--out", str(tmp_path / "run")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert re.search(message, line)
    assert not (tmp_path / "run").exists()


def test_a_pcnn_stage_needs_its_srcnns_trained_first():
    with pytest.raises(SettingsError, match="SRCNN of 11 layers"):
        initial_model(read_recipe("fmpn", ["model.settings.pairs=[[3, 5], [9, 11]]"]))


def test_an_override_changes_one_stage_even_where_yaml_shares_it_and_a_star_changes_all():
    stages = read_recipe("fmpn", ["stages.1.optimiser.rate=1e-5", "stages.*.batch=5"]).stages
    assert [stage.optimiser.rate == 1e-5 for stage in stages] == [False, True, False, False, False, False, False]
    assert {stage.batch for stage in stages} == {5}


def test_a_recipe_from_a_windows_editor_reads_the_same(recipe_file, tmp_path):
    (tmp_path / "saved.yaml").write_bytes(recipe_file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_recipe(tmp_path / "saved.yaml") == read_recipe(recipe_file)


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*.yaml")), ids=lambda path: path.stem)
def test_shipped_recipes_read_by_name(path):
    assert read_recipe(path.stem) == read_recipe(path)


def test_the_schedule_warms_up_holds_and_decays():
    schedule = Schedule(warmup=3, hold=0.5, final=0.2)
    assert [schedule.factor(step, 100) for step in (0, 3, 50, 75, 100)] == pytest.approx([0.25, 1, 1, 0.6, 0.2])


def test_ducos_halves_its_rate_at_the_papers_epochs():
    (stage,) = read_recipe("ducos-paper").stages
    rates = [stage.optimiser.rate * stage.schedule.factor(epoch, stage.epochs) for epoch in (39, 40, 80, 120, 199)]
    assert rates == pytest.approx([5e-5, 2.5e-5, 1.25e-5, 6.25e-6, 6.25e-6])
