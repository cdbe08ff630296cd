"""Trainer, set up so that a step's gradient is the same however the step is divided or resumed."""

import math
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from transformers import PrinterCallback, Trainer, TrainingArguments

from jbert_recipes.errors import JbertError
from jbert_recipes.hf_internals import use_at_most_one_gpu
from jbert_recipes.modeling.inputs import Sizes, to_inputs
from jbert_recipes.modeling.losses import LOSS
from jbert_recipes.progress import bar
from jbert_recipes.training.auto_batch_size import fit_rows, within_gpu_memory
from jbert_recipes.training.callbacks import ProgressCallback
from jbert_recipes.training.compiling import Shapes, compiled
from jbert_recipes.training.dataloader import StepBatches, StepLoader
from jbert_recipes.training.hardware import Hardware
from jbert_recipes.training.options import TrainerOptions
from jbert_recipes.training.plan import TrainingPlan


def train(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    stage: TrainingPlan,
    hardware: Hardware,
    seed: int,
    options: TrainerOptions | None = None,
) -> None:
    """Train in place from where `stage.done` stands, and keep that up to date."""
    if stage.done.steps >= stage.steps:
        return
    accumulation = _accumulation(model, optimizer, stage, hardware)
    shell = _Shell(model)
    if stage.compiles:
        shell.compile_for(stage, accumulation, hardware)
    with (
        within_gpu_memory(hardware),
        ThreadPoolExecutor(1) as thread,
        tempfile.TemporaryDirectory() as unused,
        bar(stage.name, stage.steps, "step", initial=stage.done.steps) as progress,
    ):
        arguments = TrainingArguments(
            output_dir=str(options.folder) if options and options.trackers else unused,
            max_steps=stage.steps,
            per_device_train_batch_size=1,  # an item of the feed is a whole micro-batch
            gradient_accumulation_steps=accumulation,
            max_grad_norm=1.0,
            use_cpu=hardware.device.type == "cpu",
            bf16=hardware.dtype == torch.bfloat16,
            fp16=hardware.dtype == torch.float16,
            ddp_find_unused_parameters=False,
            ddp_broadcast_buffers=False,
            logging_nan_inf_filter=False,  # it hides NaN, and waits for the device at every batch
            logging_strategy="no",
            save_strategy="no",
            report_to=options.trackers if options else [],
            disable_tqdm=True,
            seed=seed,
        )
        use_at_most_one_gpu(arguments)
        schedule = LambdaLR(optimizer, lambda _: stage.rate_at(stage.done.steps))
        trainer = _SummingTrainer(shell, arguments, optimizers=(optimizer, schedule))
        trainer.stage, trainer.hardware = stage, hardware
        trainer.feed = StepLoader(stage, accumulation, hardware, thread)
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(monitor := ProgressCallback(trainer, stage, hardware, seed, progress))
        for callback in options.callbacks if options else ():
            trainer.add_callback(callback)
        stage.catch_up = monitor.catch_up
        try:
            trainer.train()
        finally:
            model.zero_grad()  # of a step that was given up
            monitor.catch_up()


def _accumulation(
    model: nn.Module, optimizer: torch.optim.Optimizer, stage: TrainingPlan, hardware: Hardware
) -> int:
    """Micro-batches for each process in a step."""
    if stage.batch_size < hardware.processes:
        raise JbertError(
            f"a batch of {stage.batch_size} is too few for {hardware.processes} processes"
        )
    own = math.ceil(stage.batch_size / hardware.processes)
    if hardware.fits_to_memory:
        make_batch = stage.make_longest or stage.make_batch
        rows = fit_rows(model, make_batch, stage.length, own, hardware, bool(optimizer.state))
    else:
        rows = max(1, hardware.micro_batch_tokens // stage.length)
    return min(math.ceil(own / rows), stage.batch_size // hardware.processes)


class _Shell(nn.Module):
    """A fresh one for each Trainer.

    accelerate marks the module that it prepares, and passes over a marked one: a second phase
    would run with no autocast and no exchange of gradients.
    """

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self.shapes: Shapes | None = None

    def compile_for(self, stage: TrainingPlan, accumulation: int, hardware: Hardware) -> None:
        shapes = Shapes(stage, math.ceil(stage.batch_size / accumulation / hardware.processes))
        if graph := compiled(self.model, stage, shapes, hardware):
            self.shapes, self._graph = shapes, graph

    def forward(self, sizes: Sizes, **batch: Tensor) -> Any:
        is_fixed = self.shapes and sizes == self.shapes.sizes
        return (self._graph if is_fixed else self.model)(sizes=sizes, **batch)


class _SummingTrainer(Trainer):
    """Divides each objective's summed loss by that objective's count over the whole step."""

    stage: TrainingPlan
    hardware: Hardware
    feed: StepLoader
    sums: Tensor  # of this process's part of the step
    tokens: int  # of the whole step
    loss_is_scaled_for_ga = True

    def get_train_dataloader(self) -> Any:
        return self.feed

    def get_batch_samples(
        self, epoch_iterator: Iterator[StepBatches], num_batches: int, device: torch.device
    ) -> tuple[list[Any], int]:
        share, objectives = next(epoch_iterator), self.stage.objectives
        *labels, self.tokens = self.hardware.all_reduce(torch.tensor(share.counts)).tolist()
        self.sums = torch.zeros(len(objectives), 3, device=device)
        # DistributedDataParallel averages gradients, and these are to be summed.
        self._weights = [
            objective.weight * self.hardware.processes / max(1, count)
            for objective, count in zip(objectives, labels, strict=True)
        ]
        return share.batches, self.tokens

    def _to_device(self, inputs: Any) -> dict[str, Any]:
        shapes = cast(_Shell, self.model).shapes
        if shapes and (padded := shapes.pad(inputs)):
            return to_inputs(padded, self.hardware.device, shapes.sizes)
        return to_inputs(inputs, self.hardware.device)

    def compute_loss(
        self,
        model: nn.Module,
        inputs: Any,
        return_outputs: bool = False,
        num_items_in_batch: Any = None,
    ) -> Any:
        sums = model(**self._to_device(inputs))
        self.sums += sums.detach()
        return sum(sums[n, LOSS] * weight for n, weight in enumerate(self._weights))

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        """Trainer's own figures count micro-batches as examples, so only ours are reported."""
