package callbound

import (
	"context"
)

// validate checks the arguments against the schema, and against what the executor can send.
func (c *callState) validate(ctx context.Context) *ending {
	turn, err := takeTurn(c.stepContext(ctx), c.call.Caller)
	if err != nil {
		return endedWithoutTurn()
	}
	defer turn.end()
	c.tool.schema.DropClientArguments(c.input.Args)
	var problems []Problem
	for _, problem := range c.tool.schema.CheckWithKeys(c.input.Args, c.parsed.Keys) {
		problems = append(problems, Problem(problem))
	}
	if checker, ok := c.tool.spec.Executor.(ArgsChecker); ok && problems == nil {
		problems = checker.CheckArgs(c.input.Args, c.tool.filled)
	}
	if len(problems) > 0 {
		return invalid(problems)
	}
	return nil
}
