// Package faults measures what a flush policy costs and what it loses.
package faults
