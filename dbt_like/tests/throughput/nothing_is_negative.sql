-- Times, tokens and costs are never below zero.
SELECT day, stage FROM throughput WHERE least(seconds, input_tokens, output_tokens, cost) < 0
