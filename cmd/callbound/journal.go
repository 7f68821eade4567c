package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/cli/operator"
	"github.com/callbound/callbound/internal/gateway/config"
	"github.com/callbound/callbound/internal/text/duration"
	"github.com/callbound/callbound/internal/text/moment"
	"github.com/callbound/callbound/journal"
)

// readJournal runs read on the journal that --journal names, or else on the configuration's.
func readJournal(cmd *cobra.Command, read func(*journal.Journal) error) error {
	location, _ := cmd.Flags().GetString("journal") // Not every command has it.
	if !cmd.Flags().Changed("journal") {
		c, err := loadConfig(cmd, "journal")
		if err != nil {
			return err
		}
		location = string(c.Journal)
	}
	j, err := operator.ReadJournal(cmd.Context(), location)
	if err != nil {
		return err
	}
	defer j.Close()
	return read(j)
}

// loadDeployment is for the commands that need the keys and checkpoints too, which --journal does not name.
func loadDeployment(cmd *cobra.Command) (*config.Config, error) {
	if cmd.Flags().Changed("journal") {
		return nil, errors.New("this needs a deployment's key and checkpoints, " +
			"so name its configuration with -c instead of --journal")
	}
	return loadConfig(cmd, "journal", "keys", "checkpoints")
}

// changeJournal runs change on the configuration's journal, with [operator.Callers].
func changeJournal(
	cmd *cobra.Command, change func(c *config.Config, j *journal.Journal, who []callbound.Caller) error,
) error {
	c, err := loadDeployment(cmd)
	if err != nil {
		return err
	}
	who, err := operator.Callers(cmd.Context(), c)
	if err != nil {
		return err
	}
	j, err := operator.JoinJournal(cmd.Context(), c)
	if err != nil {
		return err
	}
	return errors.Join(change(c, j, who), j.Close())
}

// queryFlags adds the flags that every search of the journal has.
func queryFlags(cmd *cobra.Command, query *journal.Query) {
	cmd.Flags().Func("caller", "calls by this `SUBJECT`", setName(&query.Caller))
	cmd.Flags().Func("tool", "calls to the tool `NAME`", setName(&query.Tool))
	cmd.Flags().Func("since",
		"calls from this `TIME` on: 24h, 7d, 2027-01-31 or 2027-01-31T09:00:00Z", setMoment(&query.Since))
	cmd.Flags().Func("until", "calls before this `TIME`", setMoment(&query.Until))
	cmd.Flags().BoolVar(&query.Probes, "probes", false, "include the calls that callbound check made")
}

// setName refuses an empty value, as from a variable that is not set, which would match every call.
func setName(name *string) func(string) error {
	return func(text string) error {
		*name = text
		if text == "" {
			return errors.New("it is empty; leave it out to match every call")
		}
		return nil
	}
}

// setMoment reads a length of time before now, or a date or time, which is local unless it names its zone.
func setMoment(into *time.Time) func(string) error {
	return func(text string) error {
		if ago, err := duration.Parse(text); err == nil {
			*into = time.Now().Add(-ago)
			return nil
		}
		if at, ok := moment.Parse(text, time.Local); ok {
			*into = at
			return nil
		}
		return errors.New("write a length of time such as 24h or 7d, " +
			"a date such as 2027-01-31, or 2027-01-31T09:00:00Z")
	}
}
