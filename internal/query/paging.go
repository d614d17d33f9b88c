package query

// Page is part of a long list.
type Page[T any] struct {
	Items  []T
	Number int // from 1
	More   bool
}

// pageOf cuts a page from items, which start at the list's beginning.
func pageOf[T any](items []T, number, size int) Page[T] {
	from := min((number-1)*size, len(items))
	return Page[T]{items[from:min(from+size, len(items))], number, len(items) > from+size}
}

// through is how many items pageOf needs to tell whether more follow.
func through(number, size int) int { return number*size + 1 }

// expand reads what is shown of each item on a page.
func expand[From, To any](p Page[From], read func(From) (To, error)) (_ Page[To], err error) {
	out := Page[To]{make([]To, len(p.Items)), p.Number, p.More}
	for i := 0; i < len(p.Items) && err == nil; i++ {
		out.Items[i], err = read(p.Items[i])
	}
	return out, err
}

// reads runs the queries of one page, and keeps the first error.
type reads struct{ err error }

// into returns a function that stores a query's result in dst, as in into(&r, &count)(store.Value[int](…)).
func into[T any](r *reads, dst *T) func(T, error) {
	return func(value T, err error) {
		*dst = value
		if r.err == nil {
			r.err = err
		}
	}
}
