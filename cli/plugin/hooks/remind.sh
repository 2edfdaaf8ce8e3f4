# Has an agent load the felt skill, without ever stranding one that cannot: `felt hook pretool`
# alone would refuse every tool to a session in which the Skill tool is not allowed.

# A worker's prompt already names the skills, and nobody is there to rescue it.
[ -z "$SHUTTLE_FIBER_PATH" ] || exit 0

call=$(cat)
refusal=$(printf '%s' "$call" | felt hook pretool)
[ -n "$refusal" ] || exit 0

# Refuse only once. The hook lets a session pass for good when its transcript is not Claude Code's.
printf '%s' "$call" | CLAUDE_CONFIG_DIR=/dev/null felt hook pretool
printf '%s\n' "$refusal"
