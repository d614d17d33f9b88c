package trace

import "errors"

// ErrInvalid marks a request that cannot be right whatever is stored.
var ErrInvalid = errors.New("invalid request")
