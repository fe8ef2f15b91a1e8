"""Questions about objects and scenes: Cap3descript, and the perception half of Uni3D-LLM."""
