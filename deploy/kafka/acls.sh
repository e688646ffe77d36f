#!/bin/sh
# Grants a Kafka principal what one role needs. docs/security.md explains the roles.
#
#   acls.sh service User:itemstream --bootstrap-server kafka:9093 --command-config admin.properties
#
# What follows the principal goes to Kafka's own kafka-acls.sh. KAFKA_ACLS names another command
# in its place, and KAFKA_ACLS=echo only prints. Topics and groups are named by the same
# ITEMSTREAM_* variables as for the service. VIEWS names any further views: VIEWS="chain week".
set -euf

usage() {
    echo "Usage: $0 service|show|verify|erase|reset|produce|preview PRINCIPAL [options]" >&2
    exit 2
}

input=${ITEMSTREAM_INPUT_TOPIC:-transactions}
output=${ITEMSTREAM_OUTPUT_TOPIC:-itemsets}
group=${ITEMSTREAM_GROUP_ID:-$output}
itemsets= rules= changes= dropped= snapshots=
for view in "" ${VIEWS:-}; do
    topic=$output${view:+.$view}
    itemsets="$itemsets $topic" rules="$rules $topic.rules"
    changes="$changes $topic.changes" dropped="$dropped $topic.dropped"
    snapshots="$snapshots $topic.snapshots"
done
rows="$itemsets $rules $changes $dropped"
history="$output.log $output.log.kept"

# Each line: the kind of resource, how its names match, the operations, and the names.
acls() {
    case $1 in
    service) cat <<END
topic            literal  Read,DescribeConfigs                    $input
topic            literal  Create,Write,Alter,DescribeConfigs      $rows
topic            literal  Create,Write,Alter,DescribeConfigs,Read $snapshots
topic            literal  Read                                    $itemsets
topic            literal  Create,Write,DescribeConfigs            $output.rejected
topic            literal  Create,Write,Read,DescribeConfigs       $history $output.ledger
topic            literal  AlterConfigs                            $history $output.rejected
topic            literal  Delete                                  $output.log $output.rejected
group            literal  Read                                    $group $group.miner
transactional-id literal  Write                                   $group.ledger
transactional-id prefixed Write                                   $group.intake. $group.miner.
transactional-id prefixed Write                                   $group.ledger.
END
        ;;
    show) cat <<END
topic            literal  Read                                    $rows $snapshots
END
        ;;
    verify) cat <<END
topic            literal  Read                                    $itemsets $rules $dropped
topic            literal  Read                                    $snapshots
topic            literal  Read                                    $history $output.ledger
END
        ;;
    erase) cat <<END
topic            literal  Describe                                $input
topic            literal  Read                                    $history $output.ledger
topic            literal  Write                                   $output.log
transactional-id prefixed Write                                   $group.ledger.erase.
END
        ;;
    reset) cat <<END
topic            literal  Read,Delete                             $snapshots
topic            literal  Delete                                  $history
topic            literal  Read,Write                              $output.ledger
group            literal  Delete                                  $group $group.miner
transactional-id literal  Write                                   $group.ledger
transactional-id prefixed Write                                   $group.miner.
END
        ;;
    produce) cat <<END
topic            literal  Create,Write                            $input
END
        ;;
    preview) cat <<END
topic            literal  Read                                    $input
END
        ;;
    *) usage ;;
    esac
}

[ $# -ge 2 ] || usage
list=$(acls "$1")
principal=$2
shift 2

grant() {
    for operation in $(echo "$operations" | tr , ' '); do
        set -- "$@" --operation "$operation"
    done
    for name in $names; do
        set -- "$@" "--$kind" "$name"
    done
    ${KAFKA_ACLS:-kafka-acls.sh} --add --allow-principal "$principal" \
        --resource-pattern-type "$pattern" "$@" </dev/null
}

echo "$list" | while read -r kind pattern operations names; do
    grant "$@"
done
