command: echo "$WHET_GENE_SPEED"
genome:
  speed: {type: int, min: 1, max: 9, default: 3}
