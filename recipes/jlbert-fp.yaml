# JLBERT-FP: the same training, from a general model. The paper's is the Kyoto BERT, BASE WWM,
# which is given with --init and brings its own vocabulary, Juman++ and full-width text.
based_on: jlbert-sc
init: required
size: auto
text: {normalise: auto, analyser: auto}
