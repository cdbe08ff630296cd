"""Running a fine-tuned model on raw documents, and writing or scoring its predictions."""
