#!/usr/bin/env bash
# An anime site's jobs: anime.sh FOLDER, which holds rating.csv and anime.csv of Cooper Union's
# Anime Recommendations Database. The models and the report are written to the current folder.
set -euo pipefail
: "${1:?Give the folder that holds rating.csv and anime.csv.}"
data=("$1/rating.csv" --items "$1/anime.csv")

nextpick train "${data[@]}" --require "genre lacks Hentai" --out anime.nextpick

echo "A member's front page"
nextpick recommend anime.nextpick --user 3 --where "type = TV" --max-per series=1

echo "A visitor who names two favourites"
nextpick recommend anime.nextpick --liked "Cowboy Bebop" --liked Mushishi --disliked Naruto

echo "More like this"
nextpick similar anime.nextpick --item "Cowboy Bebop" --plot bebop.png

echo "The best-rated comedies, one of each series"
nextpick train --items "$1/anime.csv" --model weighted-rating --out chart.nextpick
nextpick recommend chart.nextpick --where "genre has Comedy" --max-per series=1

nextpick evaluate "${data[@]}" --model ease --model item-knn --report anime.html
