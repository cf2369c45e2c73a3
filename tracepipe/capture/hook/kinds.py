"""Detects the kinds of step that a window would miss: a prefill, an evaluation and a checkpoint.

It decides from a call's arguments on entry, so that the profiler can start before the work does.
"""

from __future__ import annotations

import functools
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

from .imports import ImportWatcher
from .journal import CHECKPOINT, EVALUATION, PREFILL
from .session import Session

_TOKENS = ("input_ids", "decoder_input_ids", "inputs_embeds")
_CACHES = ("past_key_values", "kv_cache", "cache_position", "input_pos", "start_pos")
_TRAINER = "transformers.trainer"


class Kinds:
    def __init__(self, session: Session, torch: Any, within_call: Callable[[], bool]) -> None:
        self.session = session
        self._within_call = within_call
        self._torch = torch
        # The last call on tokens: a `prompt` (several, with a cache), `text` (several) or a `decode` (one).
        self._last: str | None = None
        self._trained: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def install(self) -> None:
        self._torch.save = self._torch.serialization.save = self._watched(self._torch.save, CHECKPOINT, False)
        sys.meta_path.insert(0, ImportWatcher((_TRAINER,), self._watch_trainer))

    def functions(self) -> list[Any]:
        """The functions that Dynamo must be told not to compile."""
        methods = [value for value in vars(Kinds).values() if hasattr(value, "__code__")]
        return [_inside_generate, _length, self._within_call, self._watched(print, "", False), *methods]

    def entering(self, module: Any, args: Any, kwargs: Any) -> bool:
        """Before an outermost call. True for a prefill, which the caller must end with `session.leave`."""
        if threading.current_thread() is not threading.main_thread():
            return False
        if self.session.optimizers:
            self._in_training(module)
            return False
        length = self._tokens(args, kwargs)
        if length is None:
            return False
        if length == 1:
            self.decoding()
            return False
        cached = kwargs.get("use_cache") is True or any(kwargs.get(name) is not None for name in _CACHES)
        cached = cached or (self._last is None and _inside_generate())
        last, self._last = self._last, "prompt" if cached else "text"
        if last == "decode" or (cached and last != "prompt"):
            return self.session.enter(PREFILL)
        if last == "prompt":
            self.session.prompt_repeated()
        return False

    def decoding(self) -> None:
        if self._last in ("prompt", "text"):
            self._last = "decode"
            self.session.decoding()

    def _tokens(self, args: Any, kwargs: Any) -> int | None:
        tensor = self._torch.Tensor
        for name in _TOKENS:
            if isinstance(kwargs.get(name), tensor):
                return _length(kwargs[name])
        if args and isinstance(args[0], tensor) and args[0].dtype in (self._torch.int64, self._torch.int32):
            return _length(args[0])
        return None

    def _in_training(self, module: Any) -> None:
        """Detects an evaluation: a module that was trained now runs without gradients. A frozen teacher does
        not count.
        """
        if self._torch.is_grad_enabled():
            self.session.leave_guessed()
            if module is not None and module.training:
                self._trained[id(module)] = module
        elif module is not None and not module.training:
            if id(module) in self._trained:
                self.session.enter(EVALUATION, guessed=True)
            self.session.evaluating()

    def _watch_trainer(self) -> None:
        trainer = sys.modules[_TRAINER].Trainer
        for name, kind in (("evaluate", EVALUATION), ("_save_checkpoint", CHECKPOINT)):
            if hasattr(trainer, name):
                setattr(trainer, name, self._watched(getattr(trainer, name), kind, True))

    def _watched(self, function: Callable[..., Any], kind: str, certain: bool) -> Callable[..., Any]:
        is_compiling = getattr(self._torch.compiler, "is_compiling", None) or self._torch._utils.is_compiling

        @functools.wraps(function)
        def watched(*args: Any, **kwargs: Any) -> Any:
            if (
                is_compiling()
                or self._within_call()
                or threading.current_thread() is not threading.main_thread()
            ):
                return function(*args, **kwargs)
            self.session.leave_guessed()
            if not self.session.enter(kind, guessed=not certain):
                return function(*args, **kwargs)
            try:
                return function(*args, **kwargs)
            finally:
                self.session.leave()

        return watched


def _inside_generate() -> bool:
    """Whether a `generate` is on the stack. It shows a prefill where no cache is passed by keyword, as to an
    encoder.
    """
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name != "generate":
        frame = frame.f_back
    return frame is not None


def _length(tokens: Any) -> int | None:
    return tokens.size(1) if not tokens.is_nested and tokens.dim() >= 2 else None
