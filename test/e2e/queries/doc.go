// Package queries holds the tests of pull and push queries on a cluster of several workers.
package queries
