"""Hugging Face's `Trainer` in one process. tests/loading/test_training_loops.py kills it on several."""

import json

import pytest
import torch
import transformers
from packaging.version import Version
from transformers import LlamaConfig, LlamaForCausalLM, MambaConfig, MambaForCausalLM, Trainer, TrainingArguments

import shardtts
from shardtts.reading.packed import Packed
from tests.corpora import flip_byte
from tests.voiced import laid_out, pack_voices

IDS = sorted(f"u{number}" for number in range(200))


class Recording(shardtts.TrainerMixin, Trainer):
    def __init__(self, dataset, folder, max_tokens=2000, model=None, **arguments):
        sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
        options = {"collate": laid_out(), "max_tokens": max_tokens}
        super().__init__(
            model or LlamaForCausalLM(LlamaConfig(vocab_size=1006, **sizes)),
            TrainingArguments(folder, use_cpu=True, disable_tqdm=True, learning_rate=0.02, **arguments),
            train_dataset=shardtts.Loader(dataset, packing=True, **options),
            eval_dataset=shardtts.Loader(dataset, shuffle=False, filters=shardtts.Filter(max_seconds=1), **options),
        )
        self.seen = []

    def training_step(self, model, batch, *args):
        self.seen += batch["id"]
        return super().training_step(model, batch, *args)


def test_what_is_due_each_epoch_goes_by_the_loader_s_epochs(voices, tmp_path):
    each_epoch = dict.fromkeys(["save_strategy", "eval_strategy", "logging_strategy"], "epoch")
    trainer = Recording(voices, tmp_path, num_train_epochs=2, **each_epoch)
    steps = len(trainer.train_dataset)
    trainer.train()
    assert sorted(trainer.seen[:200]) == sorted(trainer.seen[200:]) == IDS
    assert {path.name for path in tmp_path.iterdir()} == {f"checkpoint-{steps}", f"checkpoint-{2 * steps}"}
    losses = {entry["epoch"]: entry["eval_loss"] for entry in trainer.state.log_history if "eval_loss" in entry}
    assert list(losses) == [1, 2]
    assert losses[2] < losses[1]


@pytest.mark.skipif(Version(transformers.__version__) < Version("5.27.1"), reason="it drops a short last step")
def test_it_resumes_under_another_cap_only_if_told_to(voices, tmp_path):
    first = Recording(voices, tmp_path, max_steps=2, gradient_accumulation_steps=2)
    first.train()
    second = Recording(voices, tmp_path, max_tokens=700, num_train_epochs=1, gradient_accumulation_steps=3)
    with pytest.raises(shardtts.UsageError, match="strict=False"):
        second.train(resume_from_checkpoint=True)
    second.train(resume_from_checkpoint=True, strict=False)
    assert sorted(first.seen + second.seen) == IDS
    assert second.state.global_step == second.state.max_steps

    finished = Recording(voices, tmp_path, max_tokens=700, num_train_epochs=1)
    finished.train(resume_from_checkpoint=True)
    assert finished.seen == []


def test_a_fraction_of_an_epoch(voices, tmp_path):
    trainer = Recording(voices, tmp_path, num_train_epochs=1.5, save_strategy="no")
    trainer.train()
    assert len(trainer.seen) == pytest.approx(300, abs=30)


def test_a_checkpoint_without_the_loader_s_state_is_refused(voices, tmp_path):
    trainer = Recording(voices, tmp_path, max_steps=1)
    trainer.train()
    path = tmp_path / "checkpoint-1/trainer_state.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"stateful_callbacks": {}}))
    with pytest.raises(shardtts.UsageError, match="has no loader's state"):
        trainer.train(resume_from_checkpoint=True)
    path.unlink()
    with pytest.raises(shardtts.UsageError, match="killed while it saves"):
        trainer.train(resume_from_checkpoint=True)


def test_a_run_that_does_not_resume_is_whole_after_a_peek_and_after_another_run(voices, tmp_path):
    trainer = Recording(voices, tmp_path, num_train_epochs=1, save_strategy="no")
    next(iter(trainer.train_dataset))
    trainer.train()
    trainer.train()
    assert sorted(trainer.seen[:200]) == IDS
    assert trainer.seen[200:] == trainer.seen[:200]


def test_a_model_that_sees_across_a_packed_row_is_refused_unless_the_check_is_off(voices, tmp_path):
    mamba = MambaForCausalLM(MambaConfig(vocab_size=1006, hidden_size=8, num_hidden_layers=1))
    trainer = Recording(voices, tmp_path, max_tokens=200, model=mamba, max_steps=1, save_strategy="no")
    for run in (trainer.train, lambda: trainer.evaluate(trainer.train_dataset)):
        with pytest.raises(shardtts.UsageError, match=r"(?s)MambaForCausalLM lets a sequence.*checks_packing = False"):
            run()
    assert trainer.state.global_step == 0
    trainer.checks_packing = False
    assert trainer.train().global_step == 1


def test_the_check_of_packing_leaves_the_training_as_it_is(voices, tmp_path):
    weights = []
    for checks_packing in (False, True):
        torch.manual_seed(0)
        trainer = Recording(voices, tmp_path, max_tokens=300, max_steps=2, save_strategy="no", bf16=True)
        trainer.checks_packing = checks_packing
        trainer.train()
        weights.append(torch.nn.utils.parameters_to_vector(trainer.model.parameters()))
    assert torch.equal(*weights)


def test_predict_takes_a_loader(voices, tmp_path):
    trainer = Recording(voices, tmp_path)
    assert trainer.predict(trainer.eval_dataset).metrics["test_loss"] == trainer.evaluate()["eval_loss"]


@pytest.mark.filterwarnings("ignore:skipped an utterance")
def test_a_row_whose_utterances_were_all_skipped_does_not_spoil_the_weights(tmp_path):
    out = pack_voices(tmp_path, 6, shards=1)
    packed = Packed(out)
    flip_byte(out / packed.manifest.shards[0].path, int(packed.table["codes.offset"][0]) + 5)
    trainer = Recording(out, tmp_path, num_train_epochs=1, save_strategy="no")
    options = {"max_tokens": 200, "packing": True, "batch_size": 1, "skip_damaged": True}
    trainer.train_dataset = shardtts.Loader(out, collate=laid_out(), **options)
    assert (trainer.train().global_step, len(trainer.seen)) == (6, 5)
    assert all(parameter.isfinite().all() for parameter in trainer.model.parameters())
