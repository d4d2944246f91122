"""How each agent is pointed at the proxy: by arguments, variables and temporary files, never by its own files."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ...proxy.command import StartError
from ...proxy.command.upstream import Upstream

_PROVIDER = "toolmend"
_TOKEN_VARIABLE = "TOOLMEND_TOKEN"
# These hold headers for another provider, whose names need not look secret.
_WITHHELD = ("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID")


@dataclass(frozen=True)
class Target:
    """What an agent must be told."""

    openai_url: str
    root_url: str  # Anthropic's and Ollama's clients add the version themselves.
    model: str
    token: str  # It stands for the key. Other users can read arguments, so it goes in variables and files only.
    folder: Path

    @classmethod
    def behind(cls, port: int, upstream: Upstream, model: str, token: str, folder: Path) -> "Target":
        proxy = f"http://127.0.0.1:{port}"
        return cls(proxy + upstream.openai_path, proxy + upstream.path.removesuffix("/v1"), model, token, folder)

    def file(self, name: str, content: str) -> str:
        """The path of a private file that lasts for this run."""
        (path := self.folder / name).write_text(content, encoding="utf-8")
        return str(path)


@dataclass(frozen=True)
class AgentSetup:
    arguments: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


def prepare(program: str, arguments: list[str], target: Target) -> tuple[list[str], dict[str, str]]:
    """The command, and its whole environment."""
    setup = AGENTS.get(Path(program).name, _any_command)(target)
    inherited = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
    environment = inherited | _loopback_exemption() | {_TOKEN_VARIABLE: target.token} | setup.variables
    return [program, *setup.arguments, *arguments], environment


def _loopback_exemption() -> dict[str, str]:
    """A forward proxy could not reach ours."""
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if exempt != "*":
        exempt = f"{exempt},127.0.0.1" if exempt else "127.0.0.1"
    return {"no_proxy": exempt, "NO_PROXY": exempt}


def _claude(target: Target) -> AgentSetup:
    tiers = [f"ANTHROPIC_DEFAULT_{tier}_MODEL" for tier in ("FABLE", "OPUS", "SONNET", "HAIKU")]
    models = ["ANTHROPIC_MODEL", "ANTHROPIC_SMALL_FAST_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL", *tiers]
    clouds = ("BEDROCK", "MANTLE", "VERTEX", "FOUNDRY", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD")
    unwanted = ["ANTHROPIC_API_KEY", "ANTHROPIC_CUSTOM_HEADERS", *(f"CLAUDE_CODE_USE_{cloud}" for cloud in clouds)]
    variables = {
        "ANTHROPIC_BASE_URL": target.root_url,
        "ANTHROPIC_AUTH_TOKEN": target.token,  # Unlike ANTHROPIC_API_KEY, it needs no approval and no login.
        **dict.fromkeys(models, target.model),
        **dict.fromkeys(unwanted, ""),
    }
    # The `env` of the user's settings outranks real variables, and --settings outranks that.
    settings = json.dumps({"env": variables, "apiKeyHelper": ""})
    return AgentSetup(["--settings", target.file("settings.json", settings)], variables)


def _codex(target: Target) -> AgentSetup:
    provider = {"name": _PROVIDER, "base_url": target.openai_url, "env_key": _TOKEN_VARIABLE, "wire_api": "responses"}
    settings = {"model": target.model, "model_provider": _PROVIDER}
    settings |= {f"model_providers.{_PROVIDER}.{name}": value for name, value in provider.items()}
    return AgentSetup([f"--config={name}={json.dumps(value, ensure_ascii=False)}" for name, value in settings.items()])


def _opencode(target: Target) -> AgentSetup:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": target.openai_url, "apiKey": target.token},
        "models": {target.model: {}},
    }
    model = f"{_PROVIDER}/{target.model}"
    built_in_agents = ("build", "plan", "general", "explore", "title", "summary", "compaction")
    config = {
        "provider": {_PROVIDER: provider},
        "enabled_providers": [_PROVIDER],
        "model": model,
        "small_model": model,
        "agent": {name: {"model": model} for name in built_in_agents},
    }
    return AgentSetup(variables={"OPENCODE_CONFIG_CONTENT": json.dumps(config)})


def _qwen(target: Target) -> AgentSetup:
    # A provider of the user's with the same model outranks every argument, and only system settings outrank that.
    # So the system's own are copied, with our provider added, and its defaults are still read from beside them.
    usual = "/Library/Application Support/QwenCode" if sys.platform == "darwin" else "/etc/qwen-code"
    system = Path(os.environ.get("QWEN_CODE_SYSTEM_SETTINGS_PATH") or f"{usual}/settings.json")
    defaults = os.environ.get("QWEN_CODE_SYSTEM_DEFAULTS_PATH") or str(system.with_name("system-defaults.json"))
    provider = {"id": target.model, "baseUrl": target.openai_url, "envKey": _TOKEN_VARIABLE}
    try:
        settings = json.loads(system.read_bytes()) if system.exists() else {}
        settings |= {"modelProviders": {"openai": [provider]}}
    except (OSError, ValueError, TypeError) as error:
        raise StartError(f"cannot read {system} as plain JSON ({error}); use `toolmend serve` instead") from None
    variables = {
        "QWEN_CODE_SYSTEM_SETTINGS_PATH": target.file("settings.json", json.dumps(settings)),
        "QWEN_CODE_SYSTEM_DEFAULTS_PATH": defaults,
    }
    return AgentSetup(["--auth-type", "openai", "--model", target.model], variables)


def _pi(target: Target) -> AgentSetup:
    model = {
        "id": target.model,
        "name": target.model,
        # An extension must state these. They are what pi assumes of a model in its own models.json.
        "reasoning": False,
        "input": ["text"],
        "cost": dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0),
        "contextWindow": 128_000,
        "maxTokens": 16_384,
    }
    provider = {"baseUrl": target.openai_url, "api": "openai-completions", "models": [model]}
    # pi keeps a compiled copy of an extension, so the token stays out of it.
    with_token = f"{{...{json.dumps(provider)}, apiKey: process.env.{_TOKEN_VARIABLE}}}"
    file = target.file("toolmend.js", f'export default (pi) => pi.registerProvider("{_PROVIDER}", {with_token});')
    return AgentSetup(["--extension", file, "--provider", _PROVIDER, "--model", target.model])


def _any_command(target: Target) -> AgentSetup:
    variables = {
        **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), target.openai_url),
        **dict.fromkeys(("ANTHROPIC_BASE_URL", "OLLAMA_HOST", "OLLAMA_API_BASE"), target.root_url),
        **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OLLAMA_API_KEY"), target.token),
        **dict.fromkeys(("OPENAI_MODEL", "ANTHROPIC_MODEL"), target.model),
    }
    return AgentSetup(variables=variables)


AGENTS: dict[str, Callable[[Target], AgentSetup]] = {
    "claude": _claude,
    "codex": _codex,
    "opencode": _opencode,
    "qwen": _qwen,
    "pi": _pi,
}
