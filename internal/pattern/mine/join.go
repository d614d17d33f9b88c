package mine

import (
	"hash/maphash"
	"slices"
	"strings"
)

// variety is how many different words must stand in one place before it counts as a variable.
const variety = 4

var (
	// naming words are followed by a name, so two different words after one are enough.
	naming = set("user username account customer host table column module package branch named bucket queue topic database schema namespace tenant")
	// telling words change what a message means, so they are never taken for values.
	telling = set(`not no never true false on off up down in out to from for with open close start stop read write get put post delete
		ok error warning success failure valid invalid is was has found timeout unknown begin end`)
)

func couldBeValue(word string) bool {
	lower := strings.ToLower(word)
	participle := len(lower) > 5 && (strings.HasSuffix(lower, "ed") || strings.HasSuffix(lower, "ing"))
	return !telling[lower] && !participle && !strings.HasSuffix(lower, "error") && !strings.HasSuffix(lower, "exception")
}

// Constants counts the words of a shape that are not wildcards.
func Constants(shape string) int { return len(strings.Fields(shape)) - strings.Count(shape, Wildcard) }

// Generalise returns the template of each of some distinct shapes. A template has as many words as its shape,
// and shapes with the same template are one group. The order of the shapes makes no difference.
func Generalise(shapes []string) []string {
	words := make([][]string, len(shapes))
	for i, shape := range shapes {
		words[i] = strings.Fields(shape)
	}
	for joinOnce(words) {
	}
	templates := make([]string, len(shapes))
	for i := range words {
		templates[i] = strings.Join(words[i], " ")
	}
	return templates
}

// place is one word of one shape.
type place struct{ shape, word int }

var seed = maphash.MakeSeed()

// joinOnce masks each place at which otherwise equal shapes vary enough, and reports whether there was one.
func joinOnce(shapes [][]string) (changed bool) {
	// Places are siblings if the rest of their shapes hash alike. A sum lets each word be taken out in turn.
	siblings := map[uint64][]place{}
	var hashes []uint64
	for i, words := range shapes {
		sum := uint64(len(words))
		hashes = hashes[:0]
		for j, word := range words {
			hashes = append(hashes, maphash.String(seed, word)*(2*uint64(j)+1))
			sum += hashes[j]
		}
		for j := range words {
			rest := sum - hashes[j] + uint64(j)<<32
			siblings[rest] = append(siblings[rest], place{i, j})
		}
	}
	var masked []place
	for _, places := range siblings {
		if len(places) > 1 {
			masked = append(masked, varying(shapes, places)...)
		}
	}
	for _, p := range masked {
		shapes[p.shape][p.word] = Wildcard
	}
	return len(masked) > 0
}

// varying returns those of the places that hold values of one variable.
func varying(shapes [][]string, places []place) []place {
	words, at := shapes[places[0].shape], places[0].word
	context := 0 // the constant words around the place
	for i, word := range words {
		if i != at && word != Wildcard {
			context++
		}
	}
	if context < 2 {
		return nil
	}
	var candidates []place
	values, masked := map[string]bool{}, false
	for _, p := range places {
		if word := shapes[p.shape][p.word]; word == Wildcard {
			masked = true
		} else if couldBeValue(word) {
			values[word] = true
			candidates = append(candidates, p)
		}
	}
	named := at > 0 && naming[strings.ToLower(words[at-1])] && context >= 3
	switch {
	case masked && (context >= 4 || named): // a sibling has a plain value here
	case len(values) >= variety && (at > 0 || context >= 4):
	case len(values) >= 2 && named && at < len(words)-1:
	default:
		return nil
	}
	return candidates
}

// Covers reports whether a template accounts for a shape.
func Covers(template, shape string) bool {
	return slices.EqualFunc(strings.Fields(template), strings.Fields(shape), func(t, s string) bool {
		return t == s || t == Wildcard && couldBeValue(s)
	})
}

// Miner groups a stream of messages. It keeps one message for each shape. The zero Miner is ready.
type Miner struct {
	index            map[string]int
	shapes, examples []string
	tokens           []token
	shape            []byte
}

// Add returns the number of the message's shape. It keeps no reference to message.
func (m *Miner) Add(message string) int {
	m.tokens = tokenize(m.tokens[:0], message)
	m.shape = appendShape(m.shape[:0], message, m.tokens)
	n, ok := m.index[string(m.shape)]
	if !ok {
		if m.index == nil {
			m.index = map[string]int{}
		}
		n = len(m.shapes)
		m.shapes = append(m.shapes, string(m.shape))
		m.examples = append(m.examples, strings.Clone(message))
		m.index[m.shapes[n]] = n
	}
	return n
}

// Group is messages that share a template. Groups are numbered from 1, in order of appearance.
type Group struct {
	ID       int    `json:"id"`
	Template string `json:"template"`
}

// Groups returns the group of each shape so far.
func (m *Miner) Groups() []Group {
	groups, known := make([]Group, len(m.shapes)), map[string]Group{}
	for i, template := range Generalise(m.shapes) {
		if _, ok := known[template]; !ok {
			known[template] = Group{len(known) + 1, Render(m.examples[i], template)}
		}
		groups[i] = known[template]
	}
	return groups
}
