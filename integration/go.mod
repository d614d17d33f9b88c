module whet/integration

go 1.26.8

replace whet => ../

require github.com/gofrs/flock v0.13.2

require golang.org/x/sys v0.49.0 // indirect
