# The paper's models, all in this process. The VLM needs about 150 GB of GPU memory: to reach it through an
# endpoint instead, add --profile openrouter after this one. The gate has no threshold until `trimarf calibrate`.
vlm:
  model: Qwen/Qwen2.5-VL-72B-Instruct
  base_url: null
image_text:
  model: timm/vit_large_patch14_clip_224.openai
  library: open_clip
sentence:
  model: FacebookAI/roberta-large
  eps: 0.008  # measured for roberta-base, not for this model
cloud_encoder:
  # Uni3D's output matches this text encoder, not the CLIP-B/16 that the paper names.
  model: timm/eva02_enormous_patch14_plus_clip_224.laion2b_s9b_b144k
  library: open_clip
  uni3d: {model: BAAI/Uni3D, file: modelzoo/uni3d-l/model.pt}
