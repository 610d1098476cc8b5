package limits

// ScriptDepth bounds the scripts that run one another with RUN SCRIPT.
const ScriptDepth = 32
