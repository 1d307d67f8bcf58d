;; dape's own debugpy entry listens on every interface, so this one names 127.0.0.1.
((python-base-mode
  . ((dape-command
      . (debugpy
         command-args ("-m" "debugpy.adapter" "--host" "127.0.0.1" "--port" :autoport)
         :env (:PYTHONPATH "../safeinspect/src/safeinspect/bootstrap"))))))
