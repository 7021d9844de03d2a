;; The least that fits the plugin interface: one action, whose id is four bytes long.
;; The tests put text in place of the markers, for what Rust cannot express.
(component
  (;COMPONENT;)
  (core module $main
    (;MODULE;)
    (memory $memory (export "memory") 1)
    ;; At 0, a list of one action. At 8, that action: three strings and two empty lists.
    (data (memory $memory) (i32.const 0) "\08\00\00\00\01\00\00\00")
    (data (memory $memory) (i32.const 8) "\40\00\00\00\04\00\00\00\44\00\00\00\03\00\00\00\44\00\00\00\03\00\00\00")
    (data (memory $memory) (i32.const 64) "NAME" "Wat")
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 1024))
    (func (export "list-actions") (result i32) (;LIST;) (i32.const 0))
    (func (export "run-action") (param i32 i32 i32 i32) (;RUN;)))
  (core instance $main (instantiate $main))
  (alias core export $main "memory" (core memory $memory))
  (alias core export $main "realloc" (core func $realloc))
  (type $record (record
    (field "id" string)
    (field "category" string)
    (field "description" string)
    (field "grants" (list string))
    (field "attributes" (list (tuple string string)))))
  (import "action" (type $action (eq $record)))
  (func (export "list-actions") (result (list $action))
    (canon lift (core func $main "list-actions") (memory $memory)))
  (func (export "run-action") (param "id" string) (param "context" string)
    (canon lift (core func $main "run-action") (memory $memory) (realloc $realloc))))
