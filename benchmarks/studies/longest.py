"""A stand-in for WikiText-JA, whose articles are long: the longest documents of a corpus.

python benchmarks/studies/longest.py CORPUS CHARACTERS > longest.jsonl
"""

import json
import sys

from jbert_recipes import load_corpus

if __name__ == "__main__":
    left = int(sys.argv[2])
    for row in sorted(load_corpus(sys.argv[1]), key=lambda row: -len(row["text"])):
        print(json.dumps({"id": row["id"], "text": row["text"]}))
        if (left := left - len(row["text"])) <= 0:
            break
