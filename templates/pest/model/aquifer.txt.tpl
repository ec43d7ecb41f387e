ptf ~
~     recharge     ~
~        sy        ~
