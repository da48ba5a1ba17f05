cp results.jsonl "$EVALPROCTOR_OUT/results.jsonl"
