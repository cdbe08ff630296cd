"""An HTTP service for a fine-tuned or exported model. It needs `pip install fastapi uvicorn`.

    python examples/service.py MODEL
    curl http://127.0.0.1:8000/predict --json '{"texts": ["東京で会いました。"]}'

It has no authentication, so it listens only on this machine.
"""

import argparse
from typing import Any

import uvicorn
from fastapi import FastAPI, HTTPException
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from pydantic import BaseModel

import jbert_recipes

MAX_BYTES = 1_000_000


class Query(BaseModel):
    texts: list[str | tuple[str, str]]  # a model for pairs takes two texts in each


def make_app(model: str) -> FastAPI:
    predictor = jbert_recipes.load(model)
    app = FastAPI(
        max_body_size=MAX_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        docs_url=None,  # these two pages would load their scripts from another site
        redoc_url=None,
    )
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])

    @app.post("/predict")
    def predict(query: Query) -> list[dict[str, Any]]:
        """FastAPI calls this in several threads, which share the predictor."""
        try:
            return predictor(query.texts)
        except jbert_recipes.JbertError as error:
            raise HTTPException(422, str(error)) from error

    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Serve a model on this machine.")
    parser.add_argument("model", help="a model folder or a Hub id")
    parser.add_argument("--port", type=int, default=8000)
    arguments = parser.parse_args()
    uvicorn.run(make_app(arguments.model), host="127.0.0.1", port=arguments.port)
