"""Which vision-language model writes the captions, and how it is reached."""

from trimarf_assets.settings.section import Section


class Vlm(Section):
    model: str = "HuggingFaceTB/SmolVLM-500M-Instruct"
    """A Hugging Face id or a folder; with `base_url`, the endpoint's name for the model."""
    revision: str | None = None
    """The weights' commit. Recorded when the model is chosen."""
    base_url: str | None = None
    """An OpenAI-compatible endpoint. Without it no image leaves the machine."""
    api_key_env: str | None = None
    """The name of the environment variable that holds the endpoint's key."""

    def identity(self) -> str:
        """What of these settings shapes a reply, for fingerprints and cache keys."""
        return self.revision or self.model
