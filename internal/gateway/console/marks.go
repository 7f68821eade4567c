package console

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/gateway/deploy"
	"github.com/callbound/callbound/journal"
	"github.com/callbound/callbound/marks"
)

// maxListed is the most groups or marks on a page. A prefix finds the others.
const maxListed = 200

type marksPage struct {
	Notice string
	// Groups is set while no Group is chosen.
	Groups        []string
	Group, Prefix string
	Marks         []marks.Mark
	// Total counts the groups, or the group's marks that have the prefix.
	Total int
	Own   bool
	// Target names Group and Prefix exactly, for the form.
	Target string
}

func (c *Console) showMarks(v *visit) error {
	form := v.URL.Query()
	p := marksPage{Notice: confirmations[form.Get("did")], Group: form.Get("of"), Prefix: form.Get("prefix")}
	if p.Group == "" {
		groups, err := c.Journal.MarkGroups(v.Context())
		if err != nil {
			return err
		}
		p.Total = len(groups)
		p.Groups = groups[:min(len(groups), maxListed)]
		return c.page(v, "marks", frame{Title: "Marks", Section: "marks", Page: p})
	}
	set, err := c.Journal.Marks(v.Context(), p.Group)
	if err != nil {
		return err
	}
	set = set.StartingWith(p.Prefix)
	p.Total = set.Len()
	for mark := range set.All() {
		if len(p.Marks) == maxListed {
			break
		}
		p.Marks = append(p.Marks, mark)
	}
	p.Own = v.role >= operator && v.isInGroup(p.Group)
	p.Target = url.Values{"of": {p.Group}, "prefix": {p.Prefix}}.Encode()
	return c.page(v, "marks", frame{Title: "Marks", Section: "marks", Page: p})
}

// isInGroup reports whether the marks bind the person's own agent. Whoever has a link can clear any from the shell.
func (v *visit) isInGroup(group string) bool {
	person := v.session.person
	if person.Issuer() == callbound.OSIssuer {
		return false
	}
	own, err := deploy.MarkGroup(v.Context(), v.deployment.Config, person)
	asCaller, _ := callbound.NewCaller(map[string]any{"iss": person.Issuer(), "sub": group})
	return err == nil && own == group || person.SamePerson(asCaller)
}

func (c *Console) clearMarks(v *visit) error {
	target, err := url.ParseQuery(v.PostFormValue("target"))
	if err != nil || target.Get("of") == "" {
		return errNoChoice
	}
	clearing := journal.Clearing{Group: target.Get("of"), Prefix: target.Get("prefix"), By: v.session.person.ID()}
	if v.isInGroup(clearing.Group) {
		return refuse(http.StatusForbidden, "Nobody clears their own marks. Ask another operator.")
	}
	if clearing.Note, err = v.note(); err != nil {
		return err
	}
	if _, err := c.Journal.ClearMarks(v.Context(), clearing); errors.Is(err, journal.ErrNoMarks) {
		return refuse(http.StatusConflict, "Nothing was done: %v.", err)
	} else if err != nil {
		return err
	}
	v.logAction("clear", "group", clearing.Group)
	return v.redirect(v.session.path() + "marks?did=clear&of=" + url.QueryEscape(clearing.Group))
}
