"""Tokenizers of each kind of model, trained on a few words and saved as transformers saves them."""

import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors, trainers

from tests.corpora import WORDS

SPECIAL = ["<unk>", "<pad>", "<s>", "</s>", "<|en|>"]
KINDS = ["bytes", "skipping", "unigram", "wordpiece", "words"]
_LINES = [" ".join(WORDS) + ".", "Ana: bo, cy; say: {it} <is> | / sunk pads"] * 3 + [word.title() for word in WORDS]


def train_tokenizer(kind):
    """The kind "skipping" has no unknown token, and lacks most bytes."""
    options = {"vocab_size": 300, "special_tokens": SPECIAL, "show_progress": False}
    if kind in ("bytes", "skipping"):
        tokenizer = tokenizers.Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet() if kind == "bytes" else []
        trainer = trainers.BpeTrainer(initial_alphabet=alphabet, **options)
    elif kind == "unigram":
        tokenizer = tokenizers.Tokenizer(models.Unigram())
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
        trainer = trainers.UnigramTrainer(unk_token="<unk>", **options)
    else:
        is_by_piece = kind == "wordpiece"
        tokenizer = tokenizers.Tokenizer((models.WordPiece if is_by_piece else models.WordLevel)(unk_token="<unk>"))
        tokenizer.normalizer = normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        trainer = (trainers.WordPieceTrainer if is_by_piece else trainers.WordLevelTrainer)(**options)
    tokenizer.train_from_iterator(_LINES, trainer)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", SPECIAL.index("<s>"))])
    tokenizer.add_tokens(["<laugh>"])
    return tokenizer


def save_tokenizer(tokenizer, folder, pad_token="<pad>"):
    import transformers

    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="</s>", pad_token=pad_token)
    wrapped.save_pretrained(folder)
    return folder


def as_transformers_loads(name):
    import transformers

    return transformers.AutoTokenizer.from_pretrained(name)
