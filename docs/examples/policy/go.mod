module example.com/lull

go 1.26.0
