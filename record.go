package callbound

import (
	"context"
	"fmt"
	"time"

	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/audit"
)

// admit makes the call durable, and takes its keys, approval and charges, in one transaction.
func (c *callState) admit(ctx context.Context) *ending {
	var err error
	if c.args, err = c.writeArgs(c.input.Args); err != nil {
		return denied(fmt.Errorf("an adapter changed the arguments: %w", err))
	}
	c.recordInput()
	c.record.Status = Unknown
	// This write, the recheck and the outcome's write each have a stage's time, and the last has one to spare.
	c.terms.Deadline = time.Now().Add(c.tool.spec.Timeout + 4*c.options.StageTimeout)
	if c.record.InProcess {
		if end := c.addGrantTerms(); end != nil {
			return end
		}
	}
	c.terms.Locks = c.lockTerms()
	if c.terms.Approval != nil {
		c.terms.Approval.Upstream = c.destination()
	}

	answer, err := callAdapter(c.stepContext(ctx), func(ctx context.Context, terms admission.Terms) (Admission, error) {
		return c.options.Journal.Admit(ctx, &c.record, terms)
	}, c.terms)
	if err != nil {
		return ended(Unavailable, audit.ReasonJournalError, err)
	}
	if answer.Verdict != admission.Admitted {
		return c.notAdmitted(answer)
	}
	c.admitted = true
	return nil
}

func (c *callState) notAdmitted(answer Admission) *ending {
	switch earlier := answer.Earlier; {
	case answer.Verdict == admission.Repeated && earlier != nil:
		end := repeated(earlier)
		end.Result = earlier.Result
		return end
	case answer.Verdict == admission.KeyReused:
		end := invalid([]Problem{{
			Message: "this action's key was already used by a different call, so it will not be carried out again",
		}})
		end.reason = audit.ReasonKeyReused
		return end
	case answer.Verdict == admission.WaitsForIdentical:
		return waitForIdentical(earlier, answer.RetryAt)
	case answer.Verdict == admission.MarksChanged:
		return marksChanged()
	case answer.Verdict == admission.OverLimit:
		return overLimit(answer.RetryAt)
	case answer.Verdict == admission.AwaitsApproval && c.terms.Approval != nil:
		return awaitsApproval(earlier, c.terms.Approval)
	case answer.Verdict == admission.Rejected:
		return rejected(earlier)
	case answer.Verdict == admission.TooManyRequests:
		end := ended(Limited, audit.ReasonTooManyRequests, nil)
		end.RetryAt = answer.RetryAt
		return end.withMessage("This call needs approval, and you have %d requests waiting already. Nothing was done, "+
			"and nobody was asked. Try again once some have been answered.", admission.MaxWaitingRequests)
	}
	return ended(Unavailable, audit.ReasonJournalError, fmt.Errorf("the journal gave the verdict %d", answer.Verdict))
}

// rejected quotes the approver's note, so that it cannot pass for the gateway's own words.
func rejected(request *Earlier) *ending {
	const message = "An approver rejected this call. Nothing was done. Tell the user, and do not retry."
	end := ended(Denied, audit.ReasonRejected, nil)
	if request == nil || request.Note == "" {
		return end.withMessage(message)
	}
	return end.withMessage(message+" The approver's note: %q", request.Note)
}

// repeated answers with an earlier call's status, and no result.
func repeated(earlier *Earlier) *ending {
	if earlier.InFlight {
		return waitForIdentical(earlier, time.Time{})
	}
	end := ended(earlier.Status, audit.ReasonRepeat, nil)
	end.CallID = earlier.CallID
	end.Repeat = true
	return end.withMessage("This repeats an earlier call, and was not sent again. %s", statusOf("That call", end))
}

func waitForIdentical(earlier *Earlier, until time.Time) *ending {
	end := ended(Limited, audit.ReasonRepeatHeld, nil)
	if earlier == nil || earlier.InFlight {
		end.RetryAt = time.Now().Add(time.Second)
		return end.withMessage("An identical call of yours is still in flight, so this one was not sent. " +
			"Wait until that one has ended, and use its outcome.")
	}
	end.RetryAt = until
	end.cause = fmt.Errorf("behind %s", earlier.CallID)
	return end.withMessage("An identical call of yours (%s) may or may not have taken effect, "+
		"so this one was not sent. Check whether it happened. Repeats are refused until %s.",
		earlier.CallID, nextSecond(until))
}

func overLimit(retryAt time.Time) *ending {
	end := ended(Limited, audit.ReasonOverLimit, nil)
	if retryAt.IsZero() {
		return end.withMessage("This call alone is over the tool's limit, so waiting will not help. Nothing was done.")
	}
	end.RetryAt = retryAt
	return end.withMessage("The tool's limit has been reached. Nothing was done. Try again after %s.",
		nextSecond(retryAt))
}

// awaitsApproval names the call that made the request. If that is this call, the journal has recorded it.
func awaitsApproval(earlier *Earlier, terms *admission.ApprovalTerms) *ending {
	end := ended(NeedsApproval, "", nil)
	end.LocalApproval = terms.Local
	end.CallerApproval = terms.ByCaller
	end.Recorded = earlier == nil
	if earlier != nil {
		end.CallID = earlier.CallID
		end.Repeat = true
	}
	if terms.Local {
		// A model that has a shell would run any command that this named.
		end.withMessage("%s Only the user may answer it, in a terminal of their own.", end.Message)
	}
	return end
}

// nextSecond rounds up, so that a retry at that time is not too early.
func nextSecond(t time.Time) string {
	return t.Add(time.Second - 1).UTC().Format(time.RFC3339)
}
