# A server on this machine, started with: vllm serve Qwen/Qwen2.5-VL-7B-Instruct
vlm:
  model: Qwen/Qwen2.5-VL-7B-Instruct
  base_url: http://127.0.0.1:8000/v1
  concurrency: 64
  input_price: 0
  output_price: 0
