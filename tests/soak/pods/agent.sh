# Writes FILES numbered files, PAUSE seconds apart, and ends as END says. A later attempt writes three.
trap 'exit 143' TERM
ledger=/ledger/$USHER_ITEM.$USHER_ATTEMPT
{ env; cat .git/config; } >>"$ledger.seen"
echo started >>"$ledger.log"
[ "$USHER_ATTEMPT" = 1 ] || FILES=3 PAUSE=0

n=0
while [ $n -lt "$FILES" ]; do
  n=$((n + 1))
  file=$USHER_ITEM.$USHER_ATTEMPT.$n
  echo "$file" >"$file"
  # The nodes share the machine's kernel, and so this clock.
  read -r now _ </proc/uptime
  echo "$file $now" >>"$ledger.log"
  if [ $((n % 8)) = 1 ]; then
    git add "$file"
    git commit --quiet --message "Add $file"
  fi
  [ "$PAUSE" = 0 ] || sleep "$PAUSE"
done

case $END.$USHER_ATTEMPT in
fail.*) exit 3 ;;
limit.1)
  until=$(date -u -d "@$(($(date +%s) + 10))" +%Y-%m-%dT%H:%M:%SZ)
  echo "::usher:: {\"event\": \"limit\", \"until\": \"$until\"}"
  exit 1
  ;;
esac
