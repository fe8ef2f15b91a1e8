# Numbers that belong to one encoder and mean nothing for another.

# gate.threshold, by the model that reads projections of the cloud.
projection_thresholds:
  google/siglip-base-patch16-224: 0.016

# sentence.eps, by the sentence encoder.
cluster_eps:
  sentence-transformers/all-MiniLM-L6-v2: 0.15
  FacebookAI/roberta-base: 0.008
