package store

import (
	"fmt"
	"os"
)

// RefuseEmpty is for a file that should hold a store: SQLite would take an empty one for a new store.
func RefuseEmpty(path string) error {
	if info, err := os.Stat(path); err == nil && info.Size() == 0 {
		return fmt.Errorf("%w: it is empty", ErrUnsound)
	}
	return nil
}
