package strictjson

import "slices"

const (
	maxListedNames = 100
	maxNameLength  = 64
)

// names gives the objects of a list the same strings for their keys, and lists the distinct keys that it meets.
type names struct {
	// recent has keys that came before, also in earlier texts, each at a place that its bytes choose.
	recent [128]string
	// isListed tells which of recent have been met since restart.
	isListed [128]bool
	list     []string
	// incomplete means that a key is not in list, since there were too many or it was too long.
	incomplete bool
}

func (n *names) restart() {
	clear(n.isListed[:])
	n.list = n.list[:0]
	n.incomplete = false
}

func (n *names) intern(name []byte) string {
	if len(name) == 0 || len(name) > maxNameLength {
		n.incomplete = true
		return string(name)
	}
	place := (len(name)*31 + int(name[0])*7 + int(name[len(name)-1])) % len(n.recent)
	if !n.isListed[place] || n.recent[place] != string(name) {
		n.recent[place] = n.add(name, n.recent[place])
		n.isListed[place] = true
	}
	return n.recent[place]
}

// add lists a key. It returns a string that exists already if it finds one, of which guess may be one.
func (n *names) add(name []byte, guess string) string {
	if !n.incomplete {
		if i := slices.IndexFunc(n.list, func(listed string) bool { return listed == string(name) }); i >= 0 {
			return n.list[i]
		}
	}
	if guess != string(name) {
		guess = string(name)
	}
	if len(n.list) < maxListedNames {
		n.list = append(n.list, guess)
	} else {
		n.incomplete = true
	}
	return guess
}
