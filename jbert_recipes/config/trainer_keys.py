"""Which `TrainingArguments` a recipe's `trainer` section may set, and why not the others.

A name that is not in `TrainerConfig` is refused, so none is ever ignored. This imports no torch.
"""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from jbert_recipes.errors import JbertError

Trackers = Annotated[
    list[str],
    BeforeValidator(lambda v: [] if v in ("none", None) else [v] if isinstance(v, str) else v),
]
_BelowOne = Annotated[float, Field(ge=0, lt=1)]
_Schedule = Literal["linear", "cosine", "constant", "constant_with_warmup", "inverse_sqrt"]


class _ResultKeys(BaseModel):
    """The arguments that change the weights, and so are a part of what the run is."""

    max_grad_norm: NonNegativeFloat = 1.0
    adam_beta1: _BelowOne | None = None
    adam_beta2: _BelowOne | None = None
    adam_epsilon: PositiveFloat | None = None
    lr_scheduler_type: _Schedule | None = None
    warmup_steps: NonNegativeFloat | None = None
    label_smoothing_factor: _BelowOne = 0.0
    tf32: bool | None = None
    full_determinism: bool = False


class TrainerConfig(_ResultKeys):
    """The arguments that take effect, with the meanings that they have in `TrainingArguments`."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    logging_strategy: Literal["steps", "epoch", "no"] | None = None
    logging_steps: PositiveFloat | None = None
    logging_first_step: bool = False
    disable_tqdm: bool = False
    report_to: Trackers = Field(default_factory=list)
    run_name: str | None = None
    project: str | None = None
    activation_checkpointing: bool = False
    gradient_checkpointing: bool = False
    torch_empty_cache_steps: PositiveInt | None = None
    ddp_find_unused_parameters: bool = False
    ddp_broadcast_buffers: bool = False
    ddp_bucket_cap_mb: PositiveInt | None = None
    ddp_timeout: PositiveInt | None = None

    @field_validator("logging_strategy", mode="before")
    @classmethod
    def _yaml_reads_no_as_false(cls, value: Any) -> Any:
        return "no" if value is False else value

    @field_validator("logging_steps", "warmup_steps")
    @classmethod
    def _steps_or_fraction(cls, value: float | None) -> float | None:
        if value and value > 1 and not value.is_integer():
            raise ValueError("a whole number of steps, or a fraction below 1")
        return value

    @model_validator(mode="after")
    def _no_key_cancels_another(self) -> Self:
        if self.logging_steps and self.logging_strategy not in (None, "steps"):
            raise JbertError("trainer.logging_steps needs trainer.logging_strategy=steps")
        if self.warmup_steps and self.lr_scheduler_type == "constant":
            raise JbertError(
                "trainer.warmup_steps needs trainer.lr_scheduler_type=constant_with_warmup, "
                "not constant"
            )
        return self


# Names, and what to say about them. A pair is for pretraining and for fine-tuning, where None
# means that the name is allowed.
_ADVICE: dict[str, str | tuple[str | None, str | None]] = {
    "learning_rate": ("set optimizer.learning_rate", "set learning_rates"),
    "weight_decay": ("set optimizer.weight_decay", "set weight_decay"),
    "warmup_steps": ("set optimizer.warmup, a fraction of the steps", None),
    "warmup_ratio": ("set optimizer.warmup", "set warmup"),
    "lr_scheduler_type": ("set optimizer.schedule and optimizer.decay", None),
    "lr_scheduler_kwargs": (
        "set optimizer.schedule and optimizer.decay",
        "trainer.lr_scheduler_type runs with its defaults",
    ),
    "adam_beta2": ("set optimizer.beta2", None),
    "label_smoothing_factor": ("the masked LM's loss has no smoothing", None),
    "optim optim_args optim_target_modules": ("set optimizer.name", "set optimizer"),
    "per_device_train_batch_size": (
        "set phases.0.batch_size and so on, which count the rows of all devices",
        "set batch_size, which counts the examples of all devices",
    ),
    "gradient_accumulation_steps auto_find_batch_size per_device_eval_batch_size": (
        "batches are divided to fit the memory; to choose the size, set micro_batch_tokens"
    ),
    "num_train_epochs": "set epochs",
    "max_steps": ("set steps", "set epochs"),
    "bf16 fp16 bf16_full_eval fp16_full_eval": "set precision",
    "seed data_seed": "set seed",
    "torch_compile torch_compile_backend torch_compile_mode": (
        "set compile",
        "fine-tuning is not compiled",
    ),
    "output_dir logging_dir": "give --out; trackers write to local/logs in that folder",
    "save_steps save_strategy": "set checkpoint.steps or checkpoint.minutes",
    "save_total_limit": "set checkpoint.keep",
    "save_only_model save_on_each_node enable_jit_checkpoint resume_from_checkpoint "
    "ignore_data_skip restore_callback_states_from_checkpoint": (
        "a stopped run saves a checkpoint, and the same command resumes from it"
    ),
    "push_to_hub hub_model_id hub_strategy hub_always_push hub_revision": (
        "set push.repo, which pushes the finished model"
    ),
    "hub_private_repo": "a repository is private unless you set push.public",
    "hub_token": "run `hf auth login`, or set the environment variable HF_TOKEN",
    "trackio_space_id trackio_bucket_id trackio_static_space_id": (
        "only push.repo sends anything to the Hub"
    ),
    "load_best_model_at_end metric_for_best_model greater_is_better": (
        "set keep_best, which keeps the step with the lowest validation loss",
        "the epoch with the task's best validation score is always kept",
    ),
    "eval_strategy evaluation_strategy eval_steps eval_delay eval_on_start": (
        "set keep_best, which validates 20 times in a run, or phases.0.tests_along",
        "validation runs after every epoch",
    ),
    "prediction_loss_only eval_do_concat_batches eval_use_gather_object eval_accumulation_steps "
    "include_for_metrics batch_eval_metrics do_train do_eval do_predict": (
        "every run trains and scores, and Trainer's evaluation loop is not used"
    ),
    "dataloader_drop_last dataloader_num_workers dataloader_pin_memory dataloader_in_order "
    "dataloader_persistent_workers dataloader_prefetch_factor dataloader_multiprocessing_context "
    "remove_unused_columns label_names train_sampling_strategy length_column_name": (
        "there is no DataLoader; a thread makes each batch from the seed and the step"
    ),
    "use_cpu": 'set the environment variable CUDA_VISIBLE_DEVICES=""',
    "accelerator_config parallelism_config ddp_backend local_rank": (
        "choose the processes with `accelerate launch`"
    ),
    "fsdp fsdp_config deepspeed": "each process holds the whole model",
    "ddp_static_graph": "it does not work with gradient accumulation",
    "activation_checkpointing_kwargs gradient_checkpointing_kwargs": (
        "trainer.activation_checkpointing runs with its defaults"
    ),
    "use_liger_kernel liger_kernel_config use_cache neftune_noise_alpha debug": (
        "it acts on the model's forward pass, which training replaces with an unpadded one"
    ),
    "average_tokens_across_devices": "the loss is always a mean over the tokens of all devices",
    "logging_nan_inf_filter": "a loss that is not finite always stops the run",
    "include_num_input_tokens_seen": "tokens are always counted, in state.num_input_tokens_seen",
    "log_level log_level_replica log_on_each_node skip_memory_metrics": (
        "Trainer's own reports are not shown; set trainer.logging_steps to see the loss"
    ),
}
_ADVICE_BY_NAME = {name: advice for names, advice in _ADVICE.items() for name in names.split()}


def check_trainer_keys(values: Mapping[str, Any], task: str) -> dict[str, Any]:
    """Check a recipe's `trainer` section, and return it with its values converted.

    Args:
        values: Names of `TrainingArguments`, and their values. None leaves a name unset.
        task: The recipe's task. Any other than "pretrain" is fine-tuning.

    Raises:
        JbertError: For the first name that cannot take effect, or the first bad value.
    """
    for name in values:
        advice: Any = _ADVICE_BY_NAME.get(name)
        if isinstance(advice, tuple):
            advice = advice[0] if task == "pretrain" else advice[1]
        if advice:
            raise JbertError(f"trainer.{name} cannot be used: {advice}")
        if name not in TrainerConfig.model_fields:
            close = get_close_matches(str(name), [*TrainerConfig.model_fields, *_ADVICE_BY_NAME], 1)
            hint = f"did you mean trainer.{close[0]}?" if close else "docs/python.md lists the keys"
            raise JbertError(f"trainer.{name} is not a key that can be set: {hint}")
    try:
        config = TrainerConfig.model_validate({k: v for k, v in values.items() if v is not None})
    except ValidationError as failure:
        error = failure.errors()[0]
        expected = error["msg"].removeprefix("Input should be ").removeprefix("Value error, ")
        expected = expected.partition(", unable to")[0]
        name = str(error["loc"][0])
        raise JbertError(
            f"trainer.{name} cannot be {values[name]!r}; expected {expected}"
        ) from None
    return config.model_dump(exclude_unset=True)


def result_keys(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of a `trainer` section's `values` that change the weights.

    Only these are recorded. The others may change when a run is resumed, and some of them are free
    text, which may hold a private name or a path.
    """
    return {name: value for name, value in values.items() if name in _ResultKeys.model_fields}
