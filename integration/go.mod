module whet/integration

go 1.26.8

replace whet => ../

require (
	github.com/gofrs/flock v0.13.2
	whet v0.0.0-00010101000000-000000000000
)

require golang.org/x/sys v0.51.0 // indirect
