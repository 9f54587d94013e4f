"""The main job, small: train a 135M model with several rewards on a CPU, and evaluate what each has taught it.

It leaves adapters, pictures, a transfer heatmap and summary.json. Run it again to resume.
"""

from collections.abc import Sequence
from pathlib import Path

from tracegym.core.flags import Parser, positive, whole
from tracegym.demo.recipes import RECIPES, choose_recipe
from tracegym.demo.run import Demo, run_demo


def main(argv: Sequence[str]) -> None:
    parser = Parser("demo", __doc__)
    parser.option(
        "recipe",
        "steps teaches proofs, and answers one-word replies; unset, the one that --out holds, or else steps",
        choices=list(RECIPES),
    )
    parser.option("steps", "GRPO steps of the first run; unset, the recipe's", type=positive)
    parser.option("seed", "the seed of training", type=whole, default=0)
    parser.option("problems", "held-out problems of the trained task; unset, the recipe's", type=positive)
    parser.option("model", "another small chat model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.option("out", "the folder for all that it makes", type=Path, default=Path("runs/demo"))
    arguments = parser.read(argv)
    recipe = choose_recipe(arguments.recipe, arguments.out)
    demo = Demo(
        recipe=recipe,
        model=arguments.model,
        steps=arguments.steps or recipe.steps,
        seed=arguments.seed,
        problems=arguments.problems or recipe.problems,
        out=arguments.out,
    )
    print(run_demo(demo))
